# The paper's case study (Section 4 and Appendix A.5), split by host. examples/airbnb.py reads this.
run:
  autoencoder: dinov2-small # or a folder from `naim import-diffae`, as in the paper
data:
  target: price
  image: picture
  group: host_id
  features:
    - latitude
    - longitude
    - room_type
    - accommodates
    - bedrooms
    - minimum_nights
    - number_of_reviews
    - review_scores_value
  missing_images: drop
additive:
  log_target: true
