ccflags-y := -Werror
obj-y := counters.o fault.o loans.o pool.o
