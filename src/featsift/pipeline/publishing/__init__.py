"""What the publish stage writes and checks: the features, a reviewer's tables, and the gates."""
