"""abreast's own speed and accuracy, beside its peers. `make bench` runs them."""
