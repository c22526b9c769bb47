mod files;
mod instructions;
mod listings;
mod robustness;
mod round_trip;
mod samples;
mod statements;
