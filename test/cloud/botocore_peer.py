"""Says whom botocore signs as. It runs in the Python that has boto3, and answers line by line.

A question is a JSON object with `environment` and `profile`. Starting Python and loading botocore's
models take far longer than an answer, so one process serves a whole suite. HOME must not change,
since botocore works out the folder of SSO's tokens only once.
"""

import json
import os
import sys

import boto3
import botocore.loaders
import botocore.session

LOADER = botocore.loaders.create_loader()


def identify(environment, profile):
    os.environ.clear()
    os.environ.update(environment)
    core = botocore.session.Session()
    core.register_component("data_loader", LOADER)
    session = boto3.Session(botocore_session=core, profile_name=profile)
    region = session.region_name or "us-east-1"
    core.set_config_variable("region", region)  # As an S3 client would pass it on to STS.
    keys = session.get_credentials().get_frozen_credentials()
    return {
        "id": keys.access_key,
        "secret": keys.secret_key,
        "token": keys.token or None,
        "region": region,
    }


for line in sys.stdin:
    try:
        answer = identify(**json.loads(line))
    except Exception as error:  # Bad files raise anything from TypeError to RecursionError.
        answer = {"error": repr(error)}
    LOADER.search_paths[:] = dict.fromkeys(LOADER.search_paths)  # Each session adds boto3's.
    print(json.dumps(answer), flush=True)
