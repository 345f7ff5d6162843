rules=$(dirname "$(readlink -f /usr/bin/gofmt)")/../src/cmd/compile/internal/ssa/rewriteAMD64.go
awk -v most="$functions" '/^func / && ++seen > most { exit } { print }' "$rules" >rewrite.go
