"""Installs, starts and drives everything that tests Lakegate from outside."""

import os

# Without this, cloud SDKs here and in every child process may probe a metadata address for credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
