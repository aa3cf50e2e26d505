// SPDX-License-Identifier: GPL-2.0

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Threads move money between accounts, until the file "stop" appears. Each transfer
 * replaces two arrays in the heap, so the collector always has live data to move.
 */
public class Bank extends Thread implements Thread.UncaughtExceptionHandler {
	static final int TELLERS = 3, ACCOUNTS = 500, COPIES = 512, NAP_MILLIS = 300;
	static final int[][] accounts = new int[ACCOUNTS][COPIES];
	static final AtomicLongArray rounds = new AtomicLongArray(TELLERS);
	static volatile boolean closing;

	final int teller;

	Bank(int teller) {
		this.teller = teller;
	}

	@Override
	public void uncaughtException(Thread thread, Throwable error) {
		error.printStackTrace();
		Runtime.getRuntime().halt(1);
	}

	static void require(boolean condition, String complaint) {
		if (!condition)
			throw new AssertionError(complaint);
	}

	static int balance(int[] account) {
		for (int copy : account)
			require(copy == account[0], "an account is corrupt");
		return account[0];
	}

	static void book(int number, int amount) {
		int[] account = new int[COPIES];

		Arrays.fill(account, balance(accounts[number]) + amount);
		accounts[number] = account;
	}

	static synchronized void transfer(int payer, int payee, int amount) {
		book(payer, -amount);
		book(payee, amount);
	}

	static synchronized void audit() {
		int total = 0;

		for (int[] account : accounts)
			total += balance(account);
		require(total == 0, "the balances do not add up");
	}

	/** The JVM learns of a null pointer by SIGSEGV. */
	static void fault(int[] account) {
		try {
			require(account.length < 0, "null has a length");
		} catch (NullPointerException expected) {
			// As it should be.
		}
	}

	static void nap() {
		long start = System.nanoTime();

		try {
			Thread.sleep(NAP_MILLIS);
		} catch (InterruptedException e) {
			require(false, "a sleep was interrupted");
		}
		require(System.nanoTime() - start >= NAP_MILLIS * 1000000L, "a sleep ended early");
	}

	@Override
	public void run() {
		Random random = new Random(teller);

		while (!closing) {
			for (int i = 0; i < 100; i++)
				transfer(random.nextInt(ACCOUNTS), random.nextInt(ACCOUNTS), i);
			fault(null);
			nap();
			rounds.incrementAndGet(teller);
		}
	}

	static long collections() {
		long count = 0;

		for (var collector : ManagementFactory.getGarbageCollectorMXBeans())
			count += collector.getCollectionCount();
		return count;
	}

	/** Waits until every thread has worked and the collector has run, and then audits. */
	static void seeProgress() {
		long collections = collections();

		for (int teller = 0; teller < TELLERS; teller++)
			for (long before = rounds.get(teller); rounds.get(teller) == before;)
				nap();
		while (collections() == collections)
			nap();
		audit();
	}

	/** Whether the log shows code of the last tier, the fourth. */
	static boolean isOptimized() throws IOException {
		try (var log = new FileInputStream("compiled")) {
			return new String(log.readAllBytes()).contains(" 4       Bank::");
		}
	}

	public static void main(String[] args) throws Exception {
		File ready = new File("../jvm.ready"), stop = new File("../stop");

		setDefaultUncaughtExceptionHandler(new Bank(-1));
		for (int teller = 0; teller < TELLERS; teller++)
			new Bank(teller).start();
		while (!isOptimized())
			nap();
		while (!stop.exists()) {
			if (!ready.exists()) {
				seeProgress();
				ready.createNewFile();
			}
			nap();
		}
		seeProgress();
		closing = true;
	}
}
