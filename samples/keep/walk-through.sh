#!/bin/sh
# Looks at a build's intermediate files, edits its device code and finishes the build with the edit.
# Run it in an empty folder, with ffmafix on PATH:  walk-through.sh [sm_NN]
set -eu
arch=${1:-sm_80}
source=$(dirname "$0")/scale.cu

echo "== -keep leaves nvcc's files, and each original cubin beside its rewrite"
ffmafix-nvcc -arch="$arch" -keep "$source" -o scale
ffmafix audit "scale.$arch.orig.cubin" || [ $? = 1 ] # 1 says that it found FFMA
ffmafix audit "scale.$arch.cubin"

echo "== The edit: the factor 3.0 becomes 5.0. Any tool that yields a cubin will do."
sed 's/0f40400000/0f40A00000/' scale.ptx >edited.ptx
ffmafix-nvcc -arch="$arch" -cubin edited.ptx

echo "== The build takes the edited cubin in place of its own"
ffmafix-nvcc -arch="$arch" --ffmafix-substitute=edited.cubin "$source" -o scale-edited
ffmafix audit scale-edited
