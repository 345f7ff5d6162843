set -e
setsid apache2 -d "$PWD" -f apache.conf -DFOREGROUND &
# An orderly end would wait on timers, which no design shortens.
trap "kill -KILL -- -$!" EXIT
# Apache writes this file once it listens.
until [[ -s pid ]]; do
    kill -0 $!
    sleep 0.001
done
ab -q -k -c 8 -n "$1" http://127.0.0.1:18080/index.html | grep "HTML transferred: *$((16384 * $1)) "
