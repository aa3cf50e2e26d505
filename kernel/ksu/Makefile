# SPDX-License-Identifier: GPL-2.0

obj-y += task/ time/ resume/ mm/ fs/ net/ unix/
