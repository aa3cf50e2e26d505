# SPDX-License-Identifier: GPL-2.0

obj-y += space.o vma.o anon.o resident.o swap.o extent.o adopt.o plain.o
obj-y += shmem.o shmem_pages.o
obj-$(CONFIG_HUGETLBFS) += hugetlb_pages.o hugetlb_pool.o hugetlb_reserve.o
obj-$(CONFIG_CGROUP_HUGETLB) += hugetlb_charge.o
obj-$(CONFIG_NUMA) += policy.o
obj-$(CONFIG_MEMCG) += charge.o
