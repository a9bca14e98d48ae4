#!/usr/bin/env bash
# Train base.safetensors and the built-in scenes. Run from the repository's root:
#   weights/recipe.sh DATA WORK
# DATA holds LOL, fivek and polyu (pairs in low/ and high/), sice (its frames), and clean.
set -euo pipefail
data=$1 work=$2
shared=(--method rbl --dataset "$data/LOL" --dataset "$data/fivek" --clean "$data/clean" --resume)
illumination=("${shared[@]}" --dataset "$work/sice" --only illumination --batch 32)
restorer=("${shared[@]}" --dataset "$data/polyu" --only restorer --batch 32)

python benchmarks/pair_exposures.py "$data/sice" "$work/sice"
lowlight learn "${illumination[@]}" --steps 8000 --out "$work/illumination"
lowlight learn "${restorer[@]}" --steps 163000 --weights "$work/illumination" --out "$work/fast"
lowlight learn "${restorer[@]}" --steps 59000 --weights "$work/fast" --mode best \
  --out weights/base.safetensors --overwrite
python benchmarks/built_in_scenes.py --lol "$data/LOL" --fivek "$data/fivek"
