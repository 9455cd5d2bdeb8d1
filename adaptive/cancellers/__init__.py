"""What several applications share: supervised cancellers, built on the filters."""
