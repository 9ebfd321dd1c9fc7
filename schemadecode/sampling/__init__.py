"""The fused step: mask, penalty, temperature, filters and the choice of token."""
