#!/usr/bin/env bash
# Usage: type-names.sh FILE...
# Fails if two files define a type of one name in one namespace. The linker would silently mix up their members.
set -euo pipefail

awk '
  FNR == 1 { space = ""; private = 0 }
  /^namespace \{/ { private = 1 }
  /^\}  \/\/ namespace$/ { private = 0 }
  /^namespace [a-z]/ { space = $2 }
  !private && /^(struct|class|enum class) [A-Z][A-Za-z0-9]* .*\{/ {
    name = space "::" ($1 == "enum" ? $3 : $2)
    if (name in first) { print FILENAME ": " name " is also defined in " first[name] "; rename one"; clash = 1 }
    else first[name] = FILENAME
  }
  END { exit clash }' "$@"
