"""How often abreast names the layer in which a slowdown or a numerical bug was planted."""
