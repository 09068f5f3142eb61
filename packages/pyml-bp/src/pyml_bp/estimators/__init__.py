"""What estimators on a network share: scikit-learn's MLP conventions. For sibling packages."""
