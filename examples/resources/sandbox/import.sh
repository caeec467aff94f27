# The next apply adopts, in place, what the platform cannot read back. It runs nothing and sets no deadline.
terraform import sandbox.worker ID
