# House prices from a table and one photo for each listing, with a frozen pretrained encoder.
#   naim train --config examples/houses-dinov2.yaml --table houses/table.csv --out runs/houses
run:
  autoencoder: dinov2-small
data:
  target: price
  image: image
  group: house # listings of one house share a photo or an address, so the split keeps them together
additive:
  log_target: true
