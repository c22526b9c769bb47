//! The folds that were refused. They are reported at the end, since a later fold may do the job.

use wavemir_mir::{Clause, InstId, Ruling, Site, VReg};

use super::Folder;

pub struct Unfolded {
    origin: InstId,
    reader: InstId,
    /// The register in which the reader got the value.
    carrier: VReg,
    obstacle: Clause,
}

impl Folder<'_, '_> {
    /// `carrier` is what the reader had at that place before the try.
    pub(super) fn note(
        &mut self,
        origin: InstId,
        site: Site,
        carrier: Option<VReg>,
        ruling: Ruling,
    ) {
        if let (true, Some(carrier), Err(obstacle)) = (self.f.takes_omissions(), carrier, ruling) {
            self.unfolded.push(Unfolded { origin, reader: site.inst, carrier, obstacle });
        }
    }

    pub(super) fn report_unfolded(self) {
        let f = self.f;
        for Unfolded { origin, reader, carrier, obstacle } in self.unfolded {
            if !f[origin].is_erased && !f[reader].is_erased && f[reader].reads(carrier) {
                f.omit(
                    reader,
                    Clause::about("The value of {related} is not folded into it", origin),
                    obstacle,
                );
                f.omit(
                    origin,
                    Clause::about("Its value is not folded into {related}", reader),
                    obstacle,
                );
            }
        }
    }
}
