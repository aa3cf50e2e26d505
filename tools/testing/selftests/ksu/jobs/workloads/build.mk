# SPDX-License-Identifier: GPL-2.0
# A program in six generated parts, each of which calls the next.
PARTS := 1 2 3 4 5 6
CFLAGS := -O1 -pipe

program: main.o $(PARTS:%=part%.o)
	$(CC) -o $@ $^

main.c:
	echo 'int printf(const char *, ...); unsigned f1(unsigned);' >$@
	echo 'unsigned f7(unsigned x) { return x; }' >>$@
	echo 'int main(void) { return printf("%u ", f1(1)) < 0; }' >>$@

part%.c:
	echo "unsigned f$$(($* + 1))(unsigned); unsigned f$*(unsigned x) {" >$@
	seq --format='x = x * 31 + (x >> 3) + %g;' $*00 $*50 >>$@
	echo "return f$$(($* + 1))(x); }" >>$@
