#!/usr/bin/env bash
# Compares the working tree's public API with that of a commit. Run it as
# `make api-check`, or `make api-check BASE=COMMIT`.
set -euo pipefail

base=${1:?name the commit to compare with, as in: make api-check BASE=main}
module=$(GOWORK=off go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/base"
git archive "$base" | tar -x -C "$work/base"
(cd "$work/base" && GOWORK=off $APIDIFF -m -w "$work/base.api" "$module" 2>"$work/log") || { cat "$work/log" >&2; exit 1; }
broken=$($APIDIFF -m -incompatible "$work/base.api" "$module" 2>"$work/log") || { cat "$work/log" >&2; exit 1; }

if [[ -z $broken ]]; then
  echo "The public API is compatible with $base."
  exit 0
fi

# A line reads "- ./finalizer.Step.NotFound: removed". The changelog has to name its last word in code.
echo "Incompatible with $base:"
explained=$(grep -oE '`[^`]+`' CHANGELOG.md)
status=0
while read -r line; do
  symbol=${line%%: *}
  name=${symbol##*[. ]}
  if grep -qw -- "$name" <<<"$explained"; then
    echo "$line"
  else
    echo "$line (CHANGELOG.md does not explain this)"
    status=1
  fi
done <<<"$broken"
exit "$status"
