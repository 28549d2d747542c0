"""Generates the faces for programs that were built for MPICH or Open MPI."""
