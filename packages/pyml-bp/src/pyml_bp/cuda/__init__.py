"""Running plans on a GPU: as few kernels as can be, written for the plan and replayed."""
