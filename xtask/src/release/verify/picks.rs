//! Replays Studio's choice for every kind of host, and compares it with what the gate found.

use super::{AssetReport, Pick};
use crate::github::Release;
use crate::studio::{self, Host, Picker};

/// Hosts that would get nothing are left out; Studio falls back to another release for them.
pub fn replay(release: &Release, reports: &[AssetReport]) -> Vec<Pick> {
    let names: Vec<String> = release.assets.iter().map(|asset| asset.name.clone()).collect();
    let pick = |host: Host, picker: Picker| {
        let asset = picker.pick(&host, &names)?;
        let report = reports.iter().find(|report| report.name == asset);
        let promise = report.and_then(AssetReport::promise);
        Some(Pick {
            studio: picker.version(),
            host: host.to_string(),
            asset: asset.to_owned(),
            suits: promise.map(|promise| host.is_served_by(promise)),
        })
    };
    let hosts = Host::all().into_iter();
    hosts.flat_map(|host| Picker::ALL.map(|picker| pick(host, picker))).flatten().collect()
}

pub fn split_targets(reports: &[AssetReport]) -> Vec<String> {
    let promises =
        reports.iter().filter_map(|report| Some((report.name.clone(), report.promise()?)));
    studio::split_targets(&Vec::from_iter(promises))
}

pub fn problems(picks: &[Pick]) -> Vec<String> {
    if picks.is_empty() {
        return vec!["Studio would pick no asset on any host; check their names".to_owned()];
    }
    let describe = |Pick { studio, host, asset, .. }: &Pick| {
        format!("Studio {studio} on {host} picks {asset}, which is built for another kind of host")
    };
    picks.iter().filter(|pick| pick.suits == Some(false)).map(describe).collect()
}
