"""The optimizers, each a `torch.optim.Optimizer`, and the stepper that drives them in a job."""
