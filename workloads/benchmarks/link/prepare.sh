if ((python)); then
    folder=$(/usr/bin/python3-config --configdir)
    cp "$folder/python.o" main.o
    cp "$folder"/libpython3.*[0-9].a libpython.a
    libraries=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_config_var("MODLIBS"))')
    echo "-no-pie -rdynamic main.o libpython.a $(grep -o -- '-l[a-z]*' <<<"$libraries") -lm" >arguments
else
    gcc -O2 -c -x c - -o main.o <<<'int main(void) { return 0; }'
    echo main.o >arguments
fi
