/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The features that this kernel has, for ksu_need() in <ksu/feature.h>. Only
 * kernel/ksu/features.c includes this, as the body of a table.
 *
 *	FEATURE(name, value)	0 if the kernel lacks it; otherwise 1, or a count
 *
 * A name has at most 31 bytes, and keeps its meaning for good. It means that the
 * kernel both has the feature and can restore an object that uses it. Use
 * IS_ENABLED() if a module will do, and IS_BUILTIN() if not. SINCE(6, 10) is
 * true from that series on.
 */

#define SINCE(major, minor) (LINUX_VERSION_CODE >= KERNEL_VERSION(major, minor, 0))

/* The machine */
FEATURE("cpus", CONFIG_NR_CPUS)

/* Tasks */
FEATURE("io_accounting", IS_BUILTIN(CONFIG_TASK_IO_ACCOUNTING))
FEATURE("login_uid", IS_BUILTIN(CONFIG_AUDIT))
FEATURE("rseq_size", SINCE(6, 3))
FEATURE("sched_ext", IS_BUILTIN(CONFIG_SCHED_CLASS_EXT))
FEATURE("sched_slice", SINCE(6, 12))
FEATURE("sched_uclamp", IS_BUILTIN(CONFIG_UCLAMP_TASK))

/* The files of a cgroup */
FEATURE("cgroup:cpu_max", IS_BUILTIN(CONFIG_CFS_BANDWIDTH))
FEATURE("cgroup:cpu_uclamp", IS_BUILTIN(CONFIG_UCLAMP_TASK_GROUP))
FEATURE("cgroup:cpu_weight", IS_BUILTIN(CONFIG_FAIR_GROUP_SCHED))
FEATURE("cgroup:cpuset", IS_BUILTIN(CONFIG_CPUSETS))
FEATURE("cgroup:cpuset_exclusive", IS_BUILTIN(CONFIG_CPUSETS) && SINCE(6, 7))
FEATURE("cgroup:hugetlb", IS_BUILTIN(CONFIG_CGROUP_HUGETLB))
FEATURE("cgroup:io_bfq", IS_BUILTIN(CONFIG_BFQ_GROUP_IOSCHED))
FEATURE("cgroup:io_prio", IS_BUILTIN(CONFIG_BLK_CGROUP_IOPRIO))
FEATURE("cgroup:io_weight", IS_BUILTIN(CONFIG_BLK_CGROUP_IOCOST))
FEATURE("cgroup:memory", IS_BUILTIN(CONFIG_MEMCG))
FEATURE("cgroup:misc", IS_BUILTIN(CONFIG_CGROUP_MISC))
FEATURE("cgroup:pids", IS_BUILTIN(CONFIG_CGROUP_PIDS))
FEATURE("cgroup:rdma", IS_BUILTIN(CONFIG_CGROUP_RDMA))
FEATURE("cgroup:swap", IS_BUILTIN(CONFIG_MEMCG) && IS_BUILTIN(CONFIG_SWAP))
FEATURE("cgroup:zswap", IS_BUILTIN(CONFIG_MEMCG) && IS_BUILTIN(CONFIG_ZSWAP))
FEATURE("cgroup:zswap_writeback",
	IS_BUILTIN(CONFIG_MEMCG) && IS_BUILTIN(CONFIG_ZSWAP) && SINCE(6, 8))

/* Memory */
FEATURE("anon_shmem_name", IS_ENABLED(CONFIG_ANON_VMA_NAME) && SINCE(6, 2))
FEATURE("anon_vma_name", IS_ENABLED(CONFIG_ANON_VMA_NAME))
FEATURE("auxv_entries", AT_VECTOR_SIZE / 2 - 1)
FEATURE("droppable", SINCE(6, 11))
FEATURE("ksm", IS_ENABLED(CONFIG_KSM))
FEATURE("ksm_process", IS_ENABLED(CONFIG_KSM) && SINCE(6, 4))
FEATURE("mdwe", SINCE(6, 3))
FEATURE("membarrier", IS_ENABLED(CONFIG_MEMBARRIER))
FEATURE("memfd_exec_seal", SINCE(6, 3))
FEATURE("mseal", SINCE(6, 10))
FEATURE("numa_balanced_preferred_many", IS_ENABLED(CONFIG_NUMA) && SINCE(6, 10))
FEATURE("numa_nodes", IS_ENABLED(CONFIG_NUMA) * MAX_NUMNODES)
FEATURE("numa_weighted_interleave", IS_ENABLED(CONFIG_NUMA) && SINCE(6, 9))
FEATURE("pkeys", IS_ENABLED(CONFIG_X86_INTEL_MEMORY_PROTECTION_KEYS))
FEATURE("thp", IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE))

/* Files */
FEATURE("file_locks", IS_BUILTIN(CONFIG_FILE_LOCKING))
FEATURE("pidfd_thread", SINCE(6, 9))
FEATURE("proc_children", IS_BUILTIN(CONFIG_PROC_CHILDREN))
FEATURE("proc_pages", IS_BUILTIN(CONFIG_PROC_PAGE_MONITOR))
FEATURE("proc_swaps", IS_BUILTIN(CONFIG_SWAP))
FEATURE("proc_sysctl", IS_BUILTIN(CONFIG_PROC_SYSCTL))
FEATURE("proc_unix", IS_BUILTIN(CONFIG_UNIX))
FEATURE("tmpfs_huge", IS_BUILTIN(CONFIG_TRANSPARENT_HUGEPAGE))
FEATURE("tmpfs_mpol", IS_BUILTIN(CONFIG_NUMA))
FEATURE("tmpfs_noswap", SINCE(6, 4))
FEATURE("tmpfs_quota", IS_BUILTIN(CONFIG_TMPFS_QUOTA))

/* TCP and UDP */
FEATURE("ipv6", IS_BUILTIN(CONFIG_IPV6))
FEATURE("tcp_peek_off", SINCE(6, 9))
FEATURE("tcp_syn_cookies", IS_ENABLED(CONFIG_SYN_COOKIES))
FEATURE("tcp_usec_timestamps", SINCE(6, 7))

/* Congestion controls */
FEATURE("tcp-cc:bbr", IS_ENABLED(CONFIG_TCP_CONG_BBR))
FEATURE("tcp-cc:bic", IS_ENABLED(CONFIG_TCP_CONG_BIC))
FEATURE("tcp-cc:cdg", IS_ENABLED(CONFIG_TCP_CONG_CDG))
FEATURE("tcp-cc:cubic", IS_ENABLED(CONFIG_TCP_CONG_CUBIC))
FEATURE("tcp-cc:dctcp", IS_ENABLED(CONFIG_TCP_CONG_DCTCP))
FEATURE("tcp-cc:highspeed", IS_ENABLED(CONFIG_TCP_CONG_HSTCP))
FEATURE("tcp-cc:htcp", IS_ENABLED(CONFIG_TCP_CONG_HTCP))
FEATURE("tcp-cc:hybla", IS_ENABLED(CONFIG_TCP_CONG_HYBLA))
FEATURE("tcp-cc:illinois", IS_ENABLED(CONFIG_TCP_CONG_ILLINOIS))
FEATURE("tcp-cc:lp", IS_ENABLED(CONFIG_TCP_CONG_LP))
FEATURE("tcp-cc:nv", IS_ENABLED(CONFIG_TCP_CONG_NV))
FEATURE("tcp-cc:scalable", IS_ENABLED(CONFIG_TCP_CONG_SCALABLE))
FEATURE("tcp-cc:vegas", IS_ENABLED(CONFIG_TCP_CONG_VEGAS))
FEATURE("tcp-cc:veno", IS_ENABLED(CONFIG_TCP_CONG_VENO))
FEATURE("tcp-cc:westwood", IS_ENABLED(CONFIG_TCP_CONG_WESTWOOD))
FEATURE("tcp-cc:yeah", IS_ENABLED(CONFIG_TCP_CONG_YEAH))

/* Other sockets */
FEATURE("SO_BUSY_POLL", IS_ENABLED(CONFIG_NET_RX_BUSY_POLL))
FEATURE("SO_PASSPIDFD", SINCE(6, 5))

/* File systems, by the names in /proc/filesystems */
FEATURE("fs:devtmpfs", IS_BUILTIN(CONFIG_DEVTMPFS))
FEATURE("fs:ext2", IS_BUILTIN(CONFIG_EXT4_USE_FOR_EXT2))
FEATURE("fs:ext3", IS_ENABLED(CONFIG_EXT4_FS))
FEATURE("fs:ext4", IS_ENABLED(CONFIG_EXT4_FS))
FEATURE("fs:tmpfs", IS_BUILTIN(CONFIG_TMPFS))
FEATURE("fs:xfs", IS_ENABLED(CONFIG_XFS_FS))

/* Screens and input */
FEATURE("efifb", IS_BUILTIN(CONFIG_FB_EFI) && !IS_ENABLED(CONFIG_SYSFB_SIMPLEFB))
FEATURE("evdev", IS_ENABLED(CONFIG_INPUT_EVDEV))
FEATURE("mousedev", IS_ENABLED(CONFIG_INPUT_MOUSEDEV))
FEATURE("proc_mtrr", IS_BUILTIN(CONFIG_MTRR))
FEATURE("vesafb", IS_BUILTIN(CONFIG_FB_VESA) && !IS_ENABLED(CONFIG_SYSFB_SIMPLEFB))
