"""What people do to a running dgawatch, each as one function."""
