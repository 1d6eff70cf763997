"""Tasks and their verifiers, which score a reply in the same way for evaluation and for reward."""
