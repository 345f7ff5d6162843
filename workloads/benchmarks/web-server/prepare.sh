cp "$here"/{serve.sh,apache.conf} .
mkdir pages
printf '%16384s' '' >pages/index.html
