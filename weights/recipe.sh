#!/usr/bin/env bash
# The commands that trained base.safetensors and the built-in scenes. Run from a clone's root:
#   weights/recipe.sh DATA WORK
# DATA holds LOL and fivek (pairs in low/ and high/), sice (its frames), PolyU (its crops: *_real in
# low/, *_mean in high/) and clean.
set -euo pipefail
data=$1 work=$2
export OMP_NUM_THREADS=1
git show e22e571:weights/base.safetensors >"$work/0.1.0"
python benchmarks/pair_exposures.py "$data/sice" "$work/SICE"
shared=(--weights "$work/0.1.0" --dataset "$data/LOL" --clean "$data/clean" --resume)

lowlight learn "${shared[@]}" --only illumination --dataset "$data/fivek" --dataset "$work/SICE" \
  --unpaired "$data/sice" --keep 0.85 --batch 32 --steps 7000 --out "$work/illumination"
lowlight learn "${shared[@]}" --only restorer --dataset "$data/PolyU" \
  --batch 12 --minutes 32 --out "$work/fast"
lowlight learn "${shared[@]}" --only restorer --dataset "$data/PolyU" --mode best --no-perceptual \
  --batch 8 --minutes 84 --out "$work/best"
python benchmarks/assemble_weights.py "$work"/{illumination,fast,best,first}

again=(--weights "$work/first" --dataset "$data/LOL" --dataset "$data/PolyU" --clean "$data/clean"
  --only restorer --minutes 5 --seed 1 --resume)
lowlight learn "${again[@]}" --batch 12 --out "$work/fast2"
lowlight learn "${again[@]}" --mode best --no-perceptual --batch 8 --out "$work/best2"

python benchmarks/assemble_weights.py "$work"/{illumination,fast2,best2,second}
OMP_NUM_THREADS=2 lowlight learn --weights "$work/second" --dataset "$data/LOL" \
  --dataset "$data/PolyU" --clean "$data/clean" --only restorer --batch 12 --minutes 1.4 --seed 2 \
  --out "$work/fast3"

python benchmarks/assemble_weights.py "$work"/{illumination,fast3,best2,third}

last=(--weights "$work/third" --dataset "$data/LOL" --dataset "$data/PolyU" --clean "$data/clean"
  --only restorer --seed 3 --resume)
lowlight learn "${last[@]}" --batch 16 --minutes 55 --out "$work/fast4"
lowlight learn "${last[@]}" --mode best --no-perceptual --batch 8 --minutes 100 --out "$work/best4"

python benchmarks/assemble_weights.py "$work"/{illumination,fast4,best4} weights/base.safetensors
python benchmarks/built_in_scenes.py --lol "$data/LOL" --fivek "$data/fivek"
make pins
