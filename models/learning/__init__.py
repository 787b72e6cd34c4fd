"""The model that names a fault: the PNN, its optimisers, training and scoring."""
