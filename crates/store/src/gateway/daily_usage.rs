//! The ledger by day, for charts.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::{Connection, Row};
use yabby_core::{Spend, Usage};

use super::{GatewayStore, Grouping, UsageRow};
use crate::StoreError;
use crate::column::{Cached, Time};

impl GatewayStore {
    /// For each name that has made calls, a row for each day. `days` are when those begin, in order.
    pub async fn daily_usage(
        &self,
        by: Grouping,
        days: Vec<Timestamp>,
    ) -> Result<Vec<(Option<String>, Vec<UsageRow>)>, StoreError> {
        let sql = format!(
            "SELECT at, coalesce({}, ''), input, output, cache_read, cache_write, usd, is_estimated
             FROM calls WHERE at >= ?1",
            by.column()
        );
        // Summed here, since SQLite would first sort every row by day and name.
        let work = move |connection: &Connection| {
            let mut sums = HashMap::<String, Vec<UsageRow>>::new();
            connection.all(&sql, [days.first().copied().map(Time)], |row| {
                let (Time(at), name) = (row.get(0)?, row.get_ref(1)?.as_str()?);
                let day = days.partition_point(|start| *start <= at).saturating_sub(1);
                match sums.get_mut(name) {
                    Some(own) => add(&mut own[day], row),
                    None => {
                        let fresh = vec![UsageRow::default(); days.len()];
                        add(&mut sums.entry(name.to_owned()).or_insert(fresh)[day], row)
                    }
                }
            })?;
            let named = |(name, rows): (String, _)| (Some(name).filter(|n| !n.is_empty()), rows);
            Ok(sums.into_iter().map(named).collect())
        };
        self.database.run(work).await
    }
}

fn add(sum: &mut UsageRow, call: &Row<'_>) -> rusqlite::Result<()> {
    let count = |column| call.get(column).map(i64::unsigned_abs);
    let (input, output, cache_read, cache_write) = (count(2)?, count(3)?, count(4)?, count(5)?);
    let usage = Usage { input, output, cache_read, cache_write, cache_write_hour: 0 };
    sum.calls += 1;
    sum.estimated_calls += count(7)?;
    sum.usage += usage;
    sum.spend += Spend::of(&usage, call.get(6)?);
    Ok(())
}
