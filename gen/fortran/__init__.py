"""Makes the Fortran bindings from the tables in spec/."""
