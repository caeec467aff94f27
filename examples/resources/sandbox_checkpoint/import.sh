# By ID, or by name where the platform has names. The next apply captures nothing.
terraform import sandbox_checkpoint.seeded seeded
