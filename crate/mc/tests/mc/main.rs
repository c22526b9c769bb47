mod instructions;
mod round_trip;
mod samples;
