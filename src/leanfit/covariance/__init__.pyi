from .estimator import GipsCovariance as GipsCovariance
