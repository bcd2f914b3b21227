//! Time in SipHash, the hasher that std's maps have by default.

use crate::analysis::findings::{Claim, Evidence, Kind};

const SIP_HASH: [&str; 2] = ["core::hash::sip", "std::hash::random"];

pub struct Hashing;

impl Kind for Hashing {
    fn name(&self) -> &'static str {
        "hashing"
    }

    fn claims(&self, evidence: &Evidence) -> Vec<Claim> {
        let claim = |(function, covered): (String, _)| Claim {
            covered,
            title: "Keys are hashed with SipHash",
            evidence: evidence.work_under(&SIP_HASH, &function, "SipHash"),
            change: "If no attacker chooses the keys, give the map a faster hasher, \
                         such as foldhash or rustc-hash.",
        };
        evidence.time_under(&SIP_HASH).into_iter().map(claim).collect()
    }
}
