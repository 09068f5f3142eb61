"""The estimators: SVC, SVR and OneClassSVM."""
