"""The compiled kernels, one module a folder of `cpp/`. Not public."""
