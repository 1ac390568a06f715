"""What `evaluate` is made of: its folds, its choice of judge, and its checks for lost signal."""
