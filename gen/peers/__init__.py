"""Generates the entry points for programs that were built for MPICH or Open MPI."""
