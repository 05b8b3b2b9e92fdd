"""`torch = "model.py:build"`: a function or class that gives a module, or a module and example inputs."""
