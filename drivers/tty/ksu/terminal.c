// SPDX-License-Identifier: GPL-2.0
/*
 * Saves and restores what ptys, virtual consoles and serial lines have in common.
 *
 * A terminal's input is suspended from the moment the save finds the terminal until
 * the kept tasks run again, in either kernel. No input is replayed, so nothing is
 * echoed twice and no signal is raised twice. A restored terminal has no session until
 * the commit, so a restore that fails hangs up no process.
 */

#include <linux/slab.h>
#include <ksu/kinds/console.h>
#include <ksu/kinds/file.h>
#include <ksu/kinds/tty.h>
#include <ksu/schema/fs.h>

#include "session.h"

static void save_termios(struct ksu_save *s, const struct ktermios *termios, bool is_lock,
			 ksu_id_t id)
{
	struct ksu_termios_rec rec = {
		.is_lock = is_lock,
		.iflag = termios->c_iflag,
		.oflag = termios->c_oflag,
		.cflag = termios->c_cflag,
		.lflag = termios->c_lflag,
		.line = termios->c_line,
		.cc = KSU_BYTES_OF(termios->c_cc),
		.ispeed = termios->c_ispeed,
		.ospeed = termios->c_ospeed,
	};

	ksu_emit(s, termios, 0, id, &rec);
}

static void save_settings(struct ksu_save *s, struct tty_struct *tty, ksu_id_t id)
{
	guard(rwsem_read)(&tty->termios_rwsem);
	save_termios(s, &tty->termios, false, id);
	if (memchr_inv(&tty->termios_locked, 0, sizeof(tty->termios_locked)))
		save_termios(s, &tty->termios_locked, true, id);
}

/* A terminal that has been hung up has no line discipline until it is opened again. */
static void save_discipline(struct ksu_save *s, struct tty_struct *tty, ksu_id_t id)
{
	struct tty_ldisc *ld = tty_ldisc_ref_wait(tty);

	if (!ld)
		return;
	if (ld->ops->num == N_TTY)
		ksu_n_tty_save(s, tty, id);
	else
		ksu_refuse(s, "terminal %s has the line discipline %s, which cannot be carried",
			   tty_name(tty), ld->ops->name);
	tty_ldisc_deref(ld);
}

/* The driver of a serial line may hang it up at any time. */
static void check_not_hung_up(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct tty_struct *tty = live;

	if (test_bit(TTY_HUPPING, &tty->flags) || test_bit(TTY_HUPPED, &tty->flags) ||
	    work_pending(&tty->hangup_work))
		ksu_refuse(s, "terminal %s was hung up during the update", tty_name(tty));
}

/*
 * The restore brings a console or a serial line back only by reopening a file on it.
 * So a kept process must have such a file, and the file must not be hung up.
 */
static void check_is_open(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct tty_struct *tty = live;
	struct tty_file_private *open;
	bool found = false;

	spin_lock(&tty->files_lock);
	list_for_each_entry(open, &tty->tty_files, list)
		found |= ksu_save_find(s, file, open->file) && !tty_hung_up_p(open->file);
	spin_unlock(&tty->files_lock);
	if (!found)
		ksu_refuse(s, "its controlling terminal %s is open only in processes that are not kept",
			   tty_name(tty));
}

static void resume_terminal(struct ksu_save *s, void *live, ksu_id_t id)
{
	struct tty_struct *tty = live;

	ksu_tty_input_resume(tty);
	tty_kref_put(tty->link);
	tty_kref_put(tty);
}

/*
 * Suspends the input of @tty, and takes references to @tty and to the other side of a
 * pty. Returns false if the update is blocked. In a dry run, a controlling terminal
 * that only other processes have open may be closed at any moment.
 */
static bool suspend_terminal(struct ksu_save *s, struct tty_struct *tty)
{
	bool is_open;

	tty_lock(tty);
	is_open = tty->count;
	if (is_open)
		tty_kref_get(tty->link);
	tty_unlock(tty);
	if (!is_open) {
		ksu_refuse_as_passing(s);
		ksu_refuse(s, "terminal %s is being closed", tty_name(tty));
		return false;
	}
	ksu_tty_input_suspend(tty);
	return !ksu_save_on_undo(s, resume_terminal, tty_kref_get(tty), 0);
}

/* Saves what is specific to the driver. Returns false if the driver is not supported. */
static bool save_driver(struct ksu_save *s, struct tty_struct *tty, struct ksu_tty_rec *rec)
{
	if (ksu_is_pty_master(tty) || ksu_is_pty_slave(tty)) {
		rec->is_master = ksu_is_pty_master(tty);
		rec->pty = ksu_pty_save(s, rec->is_master ? tty->link : tty);
		rec->failed = tty_io_error(tty);
		rec->other_side_closed = test_bit(TTY_OTHER_CLOSED, &tty->flags);
		return true;
	}

	rec->major = MAJOR(tty_devnum(tty));
	rec->minor = MINOR(tty_devnum(tty));
	rec->console = ksu_vt_save(s, tty);
	if (rec->console || ksu_is_serial(tty) || ksu_hvc_save(s, tty))
		return true;
	ksu_refuse(s, "terminal %s cannot be carried (driver %s)", tty_name(tty),
		   tty->driver->driver_name ?: tty->driver->name);
	return false;
}

/*
 * Saves only the device number of a console or a serial line. A file that has been
 * hung up has no access to the terminal's state, which may belong to another user by
 * now.
 */
static ksu_id_t save_number(struct ksu_save *s, struct tty_struct *tty)
{
	struct ksu_tty_rec rec = {
		.major = MAJOR(tty_devnum(tty)),
		.minor = MINOR(tty_devnum(tty)),
		.hung_up = true,
	};

	return ksu_emit(s, tty, 0, 0, &rec);
}

ksu_id_t ksu_terminal_save_hung_up(struct ksu_save *s, struct tty_struct *tty)
{
	if (tty->driver->major == TTY_MAJOR || ksu_hvc_save(s, tty))
		return save_number(s, tty);
	return ksu_terminal_save(s, tty);
}

/* Returns whether save_number() has written the record. */
static bool is_number_only(const struct ksu_object *terminal)
{
	return ksu_rec(terminal, tty)->hung_up && !ksu_rec(terminal, tty)->pty;
}

static void save_state(struct tty_struct *tty, struct ksu_tty_rec *rec)
{
	rec->size = KSU_BYTES_OF(tty->winsize);
	rec->hung_up = rec->pty && test_bit(TTY_HUPPED, &tty->flags);
	rec->stopped = tty->flow.stopped;
	rec->stopped_by_tcflow = tty->flow.tco_stopped;
	rec->throttled = tty_throttled(tty);
	rec->exclusive = test_bit(TTY_EXCLUSIVE, &tty->flags);
	rec->awaits_room = test_bit(TTY_DO_WRITE_WAKEUP, &tty->flags);
}

ksu_id_t ksu_terminal_save(struct ksu_save *s, struct tty_struct *tty)
{
	struct ksu_tty_rec rec = {};
	ksu_id_t id;

	if (!ksu_save_once(s, tty, tty, &id) || !suspend_terminal(s, tty))
		return id;
	/* For a pty this suspends the other side's input too, so that neither side can echo. */
	if (!save_driver(s, tty, &rec))
		return id;

	save_state(tty, &rec);
	save_settings(s, tty, id);
	save_discipline(s, tty, id);
	ksu_session_save(s, tty, &rec);
	/*
	 * A terminal that is open as /dev/console stays usable after a hangup, and
	 * keeps its line discipline. TTY_HUPPED is no reason to refuse such a
	 * terminal.
	 */
	if (!rec.pty && (!test_bit(TTY_HUPPED, &tty->flags) || !READ_ONCE(tty->ldisc)))
		ksu_save_on_seal(s, check_not_hung_up, tty, id);
	if (rec.session && !rec.pty)
		ksu_save_last(s, check_is_open, tty, id);
	if (ksu_is_serial(tty) && !tty_io_error(tty))
		ksu_serial_save(s, tty, id);
	if (ksu_tty_is_redirected(tty))
		ksu_refuse(s, "terminal %s gets the console's output (TIOCCONS), which cannot be carried",
			   tty_name(tty));
	ksu_tty_input_save(s, tty, id);
	return ksu_emit(s, tty, id, 0, &rec);
}

static const struct ksu_termios_rec *find_termios(const struct ksu_object *terminal, bool is_lock)
{
	struct ksu_object *obj;

	ksu_for_each_child(obj, terminal, termios)
		if (ksu_rec(obj, termios)->is_lock == is_lock)
			return obj->rec;
	return NULL;
}

const struct ksu_termios_rec *ksu_termios_of(const struct ksu_object *terminal)
{
	return find_termios(terminal, false);
}

static struct ktermios make_termios(const struct ksu_termios_rec *rec)
{
	struct ktermios termios = {};

	if (rec) {
		termios.c_iflag = rec->iflag;
		termios.c_oflag = rec->oflag;
		termios.c_cflag = rec->cflag;
		termios.c_lflag = rec->lflag;
		termios.c_line = rec->line;
		memcpy(termios.c_cc, rec->cc.data, min(rec->cc.len, sizeof(termios.c_cc)));
		termios.c_ispeed = rec->ispeed;
		termios.c_ospeed = rec->ospeed;
	}
	return termios;
}

static bool is_console_or_serial(const struct ksu_tty_rec *rec)
{
	return ((rec->major == TTY_MAJOR && rec->minor) || rec->major == KSU_HVC_MAJOR) &&
	       !rec->is_master;
}

static const char *terminal_validate(const struct ksu_image *image, const struct ksu_object *obj)
{
	const struct ksu_tty_rec *rec = ksu_rec(obj, tty);

	if (rec->pty ? rec->major : !is_console_or_serial(rec))
		return "it is not a pty, a virtual console or a serial line";
	if (rec->is_master && (rec->hung_up || rec->session))
		return "the master of a pty cannot be hung up, or control a session";
	if (is_number_only(obj))
		return obj->child || rec->session ? "it is hung up, but has state" : NULL;
	if (rec->size.len != sizeof(struct winsize) || !ksu_termios_of(obj))
		return "its settings are missing";
	return NULL;
}

void ksu_terminal_attach(struct ksu_object *obj, struct tty_struct *tty)
{
	struct ksu_terminal *terminal = obj->live;

	lockdep_assert_held(&tty->legacy_mutex);

	terminal->tty = tty_kref_get(tty);
	ksu_tty_input_suspend(tty);

	/* Set these before the driver opens the port, so a serial line starts at its old speed. */
	guard(rwsem_write)(&tty->termios_rwsem);
	if (!tty_port_initialized(tty->port) && !is_number_only(obj))
		tty->termios = make_termios(ksu_termios_of(obj));
}

static void *terminal_create(struct ksu_restore *r, struct ksu_object *obj)
{
	const struct ksu_tty_rec *rec = ksu_rec(obj, tty);
	void *driver = ksu_restore_get(r, rec->pty ?: rec->console);
	struct ksu_terminal *terminal;
	struct tty_struct *master;

	if (IS_ERR(driver))
		return driver;
	if (rec->major == KSU_HVC_MAJOR)
		ksu_hvc_await(rec->minor);
	terminal = kzalloc(sizeof(*terminal), GFP_KERNEL);
	if (!terminal)
		return ERR_PTR(-ENOMEM);
	if (!rec->pty)
		return terminal;
	if (!driver) {
		kfree(terminal);
		return ERR_PTR(-ENODEV);
	}

	terminal->master = driver;
	master = ksu_file_tty(terminal->master);
	terminal->tty = tty_kref_get(rec->is_master ? master : master->link);
	ksu_tty_input_suspend(terminal->tty);
	/* A hangup flushes both sides, so it must come before terminal_link() fills them. */
	if (rec->hung_up)
		tty_vhangup(terminal->tty);
	return terminal;
}

/* The window size is written directly, because resizing through the driver sends SIGWINCH. */
static void restore_settings(struct tty_struct *tty, const struct ksu_object *obj)
{
	struct ktermios termios = make_termios(ksu_termios_of(obj));

	scoped_guard(rwsem_write, &tty->termios_rwsem)
		tty->termios_locked = (struct ktermios){};
	/* The termios of a master never change, and tty_set_termios() must not be called on one. */
	if (!ksu_is_pty_master(tty))
		tty_set_termios(tty, &termios);
	scoped_guard(rwsem_write, &tty->termios_rwsem)
		tty->termios_locked = make_termios(find_termios(obj, true));
	scoped_guard(mutex, &tty->winsize_mutex)
		memcpy(&tty->winsize, ksu_rec(obj, tty)->size.data, sizeof(tty->winsize));
}

static int restore_discipline(struct tty_struct *tty, const struct ksu_object *n_tty)
{
	struct tty_ldisc *ld = n_tty ? tty_ldisc_ref_wait(tty) : NULL;
	int err = 0;

	if (!ld)
		return 0;
	if (ld->ops->num == N_TTY)
		ksu_n_tty_restore(tty, n_tty->rec);
	else
		err = -EBUSY;
	tty_ldisc_deref(ld);
	return err;
}

static void restore_state(struct tty_struct *tty, const struct ksu_tty_rec *rec)
{
	if (rec->stopped)
		stop_tty(tty);
	spin_lock_irq(&tty->flow.lock);
	tty->flow.tco_stopped = rec->stopped_by_tcflow;
	spin_unlock_irq(&tty->flow.lock);

	assign_bit(TTY_THROTTLED, &tty->flags, rec->throttled);
	assign_bit(TTY_EXCLUSIVE, &tty->flags, rec->exclusive);
	assign_bit(TTY_DO_WRITE_WAKEUP, &tty->flags, rec->awaits_room);
	if (rec->pty) {
		assign_bit(TTY_IO_ERROR, &tty->flags, rec->failed);
		assign_bit(TTY_OTHER_CLOSED, &tty->flags, rec->other_side_closed);
	}
}

static int terminal_link(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *serial = ksu_first_child(obj, serial);
	const struct ksu_tty_rec *rec = ksu_rec(obj, tty);
	struct ksu_terminal *terminal = obj->live;
	struct tty_struct *tty = terminal->tty;
	int err;

	if (!tty)
		return -ENXIO;
	if (is_number_only(obj))
		return 0;

	restore_settings(tty, obj);
	err = restore_discipline(tty, ksu_first_child(obj, n_tty));
	if (!err)
		err = ksu_tty_input_restore(tty, obj);
	if (!err && serial)
		err = ksu_serial_restore(tty, serial->rec);
	if (err)
		return ksu_restore_fail(r, err, "cannot restore terminal %s: %pe", tty_name(tty),
					ERR_PTR(err));
	restore_state(tty, rec);
	return 0;
}

static void terminal_commit(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_terminal *terminal = obj->live;

	ksu_session_commit(r, terminal->tty, obj->rec);
}

/* After a failed restore, no process is left to end exclusive mode or restart the output. */
static void leave_usable(struct tty_struct *tty)
{
	clear_bit(TTY_EXCLUSIVE, &tty->flags);
	spin_lock_irq(&tty->flow.lock);
	tty->flow.tco_stopped = false;
	spin_unlock_irq(&tty->flow.lock);
	start_tty(tty);
}

static void terminal_put(struct ksu_restore *r, struct ksu_object *obj)
{
	struct ksu_object *serial = ksu_first_child(obj, serial);
	struct ksu_terminal *terminal = obj->live;
	struct tty_struct *tty = terminal ? terminal->tty : NULL;

	kfree(terminal);
	if (!tty)
		return;
	if (serial)
		ksu_serial_release(r, tty, serial);
	if (!r->committed && !ksu_rec(obj, tty)->pty && !is_number_only(obj))
		leave_usable(tty);

	ksu_tty_input_resume(tty);
	/* An epoll may have polled the terminal before its input was restored. */
	wake_up_interruptible(&tty->read_wait);
	wake_up_interruptible(&tty->write_wait);
	tty_kref_put(tty);
}

static const struct ksu_kind terminal_kind = {
	.validate	= terminal_validate,
	.create		= terminal_create,
	.link		= terminal_link,
	.commit		= terminal_commit,
	.put		= terminal_put,
	.outlives_users	= true,
};

ksu_register_kind(tty, terminal_kind);
