ccflags-y := -Werror
obj-y := control.o idle.o page_entries.o
