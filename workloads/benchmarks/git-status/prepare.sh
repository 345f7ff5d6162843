export GIT_{AUTHOR,COMMITTER}_{NAME=faultfloor,EMAIL=,DATE=2020-01-01T00:00Z} GIT_CONFIG_NOSYSTEM=1
git init --quiet --initial-branch=main --template=
# A copy of the tree keeps each file's size and time, but not its inode.
git config core.checkStat minimal
git config core.trustCtime false
git config gc.auto 0
name_of() { printf -v name 'part%03d/module%04d/file%06d.c' $(($1 / 256)) $(($1 / 16)) "$1"; }
for ((number = 0; number < files; number++)); do
    name_of $number
    ((number % 16)) || mkdir -p "${name%/*}"
    echo "int value_$number;" >"$name"
done
find part* -type f -exec touch --date=2020-01-01T00:00Z {} +
git add .
git commit --quiet --message='Add the files'
git gc --quiet
for ((number = 0; number < files; number += 500)); do
    name_of $number
    echo 'int changed;' >>"$name"
done
