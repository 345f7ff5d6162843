AFL_QUIET=1 afl-clang-fast -O2 -w "$here/target/decode.c" -lm -o decode
/usr/bin/python3 "$here/corpus.py" "$inputs"
