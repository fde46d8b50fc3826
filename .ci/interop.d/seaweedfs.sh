# shellcheck shell=bash
need weed seaweedfs=4.18
