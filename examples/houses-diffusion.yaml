# House prices with a diffusion autoencoder that is pretrained on their photos. The schedule fits two cores,
# but is too short to learn much from real photos.
#   naim train --config examples/houses-diffusion.yaml --table houses/table.csv --out runs/houses-diffusion
data:
  target: price
  image: image
  group: house
autoencoder:
  preset: cpu-32 # on a GPU, leave these two lines out
  steps: 500
additive:
  log_target: true
