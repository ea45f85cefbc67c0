"""From DATA to a trained model. PyTorch is imported only where a network is wanted."""
