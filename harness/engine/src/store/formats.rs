//! Opens a database of any released format. A released migration is never edited.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, Transaction, params};
use rusqlite_migration::{HookResult, M, Migrations};
use serde_json::{Value, json};
use tempfile::TempPath;

const APPLICATION_ID: i32 = 0x7776_6466;
const LATEST: u32 = 3;

type Failure = Box<dyn std::error::Error>;

fn migrations() -> Migrations<'static> {
    Migrations::new(vec![
        M::up(include_str!("001-initial.sql")),
        M::up(include_str!("002-triage-and-merging.sql")),
        M::up_with_hook(include_str!("003-causes-and-steering.sql"), add_causes),
    ])
}

/// The application id, the format, and the number of tables and indices.
fn header(connection: &Connection) -> rusqlite::Result<(i32, u32, u32)> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
        FROM pragma_application_id, pragma_user_version";
    connection.query_one(sql, [], |row| row.try_into())
}

/// Changes nothing in a file that is not ours or that a later release wrote. An older one that
/// cannot be written is read through an upgraded copy, which is given too.
pub fn connect(path: &Path) -> Result<(Connection, Option<TempPath>), Failure> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    match header(&connection)? {
        (_, found, _) if found > LATEST => {
            let why = format!(
                "a newer wavediff wrote it (format {found}; this one reads up to {LATEST})"
            );
            return Err(why.into());
        }
        (APPLICATION_ID, LATEST, _) => {}
        (APPLICATION_ID, ..) | (0, 0, 0) => match migrations().to_latest(&mut connection) {
            // Another run may have got there first.
            _ if header(&connection)?.1 == LATEST => {}
            Err(rusqlite_migration::Error::RusqliteError { err, .. })
                if err.sqlite_error_code() == Some(ErrorCode::ReadOnly) =>
            {
                return upgraded_copy(&connection);
            }
            migrated => migrated?,
        },
        _ => return Err("it is not a wavediff database".into()),
    }
    connection.pragma_update(None, "foreign_keys", true)?;
    Ok((connection, None))
}

fn upgraded_copy(original: &Connection) -> Result<(Connection, Option<TempPath>), Failure> {
    let copy = wavediff_llvm::scratch_file()?.into_temp_path();
    original.execute("VACUUM INTO CAST(? AS TEXT)", [copy.as_os_str().as_encoded_bytes()])?;
    let mut connection = Connection::open(&copy)?;
    migrations().to_latest(&mut connection)?;
    // A change to the copy would be lost.
    connection.pragma_update(None, "query_only", true)?;
    Ok((connection, Some(copy)))
}

/// Before format 3, a finding's cause and configuration stood only in its signature and command.
fn add_causes(db: &Transaction) -> HookResult {
    let mut query = db.prepare("SELECT signature, lane, kind, details FROM findings")?;
    let rows = query.query_map([], |row| row.try_into())?;
    for (signature, lane, kind, details) in
        rows.collect::<Result<Vec<(String, String, String, String)>, _>>()?
    {
        let parsed = serde_json::from_str(&details);
        let mut details: Value =
            parsed.map_err(|e| rusqlite_migration::HookError::Hook(e.to_string()))?;
        let has_argument = |argument: &str| {
            details["command"].as_array().is_some_and(|all| all.contains(&argument.into()))
        };
        let config = json!({"is_global_isel": has_argument("-global-isel=1"), "is_optimized": !has_argument("-O0")});
        let cause = cause_of(&signature, &lane, &kind, &config);
        details["is_round_trip"] =
            details["theirs"].as_str().is_some_and(|said| said.starts_with("prints")).into();
        details["behaves_alike"] = (details["behaviour"] == "both behave alike").into();
        details["reproducer"] = match &*lane {
            "asm" | "bytes" if details["subject"].is_string() => "subject",
            "asm" | "bytes" => "instruction",
            "fuzz" => "fuzz-input",
            _ => "program",
        }
        .into();
        if matches!(&*lane, "codegen" | "ptx") {
            details["config"] = config;
        }
        let update = "UPDATE findings SET cause = ?, details = ? WHERE signature = ?";
        db.execute(update, params![cause.to_string(), details.to_string(), signature])?;
    }
    Ok(())
}

fn cause_of(signature: &str, lane: &str, kind: &str, config: &Value) -> Value {
    let mut parts = signature.splitn(3, '/');
    let [stage, class, rest] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let (trigger, forms) = match rest.rsplit_once('@') {
        Some((trigger, scope)) if scope.contains('_') && lane != "fuzz" => {
            (trigger, json!({"opcodes": scope}))
        }
        Some((trigger, scope)) => (trigger, json!({"set": scope})),
        None => (rest, json!("any")),
    };
    let (trigger, config) =
        trigger.strip_suffix(":O0").map_or((trigger, None), |rest| (rest, Some(config)));
    let trigger = match class {
        "invalid-output" | "uncompilable-output" => json!({class: trigger}),
        _ if class != kind => json!({"unselectable": trigger}),
        _ => json!({"parts": trigger.split('+').collect::<Vec<_>>()}),
    };
    const STAGES: &str = "assembler disassembler subject-encoder subject-decoder dag-isel global-isel isel nvptx listing wavediff";
    let stage = if STAGES.split(' ').any(|known| known == stage) {
        json!(stage)
    } else {
        json!({"pass": stage})
    };
    json!({"stage": stage, "kind": kind, "trigger": trigger, "forms": forms, "config": config})
}
