"""What the steps of the workflows do: plan, run a matrix job, collect, publish and store the results."""
