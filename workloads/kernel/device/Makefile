obj-y += backing.o
ccflags-y += -Werror
