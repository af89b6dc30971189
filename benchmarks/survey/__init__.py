"""Every public operation at several sizes, beside a peer or a stated baseline."""
