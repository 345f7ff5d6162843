headers=(unistd.h sys/mman.h poll.h dirent.h locale.h pwd.h glob.h termios.h)
functions=(fork mmap poll opendir setlocale getpwuid glob tcgetattr)
{
    echo 'AC_INIT([example], [1.0])'
    echo 'AC_PROG_SED'
    if ((checks)); then
        echo 'AC_PROG_CC'
        echo "AC_CHECK_HEADERS([${headers[*]:0:checks}], [], [], [-])"
        echo "AC_CHECK_FUNCS([${functions[*]:0:checks}])"
    fi
    echo 'AC_CONFIG_FILES([Makefile])'
    echo 'AC_OUTPUT'
} >configure.ac
printf 'CC = @CC@\nDEFS = @DEFS@\nSED = @SED@\nprefix = @prefix@\n' >Makefile.in
autoconf
rm -r autom4te.cache
