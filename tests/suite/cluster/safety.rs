//! Whom a worker serves, what it reads, and what it runs.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use lanesql::dataset::ClFunction;
use lanesql::{Cluster, Mode};

use super::{Process, builder, folder, local, session, urls, worker, write_parquet};
use crate::program::{lanesql, output};
use crate::results::{assert_contains, assert_fails, run};

#[tokio::test]
async fn every_call_needs_the_token() {
    let (_folder, path) = folder();
    let file = format!("{path}/token");
    std::fs::write(&file, "sesame\n").unwrap();
    let mut from_environment = worker([]);
    from_environment.env("LANESQL_TOKEN", "sesame");
    let workers = [worker(["--token-file", &file]), from_environment].map(Process::start);
    let cluster = Cluster::new(urls(&workers)).unwrap().with_token("sesame").unwrap();
    assert!(!format!("{cluster:?}").contains("sesame"));
    // The workers call each other too.
    let remainders = builder(cluster, Mode::Off).build().range(0..400_000_u32).map(|n| n % 7);
    assert_eq!(remainders.distinct().count().await.unwrap(), 7);

    for url in urls(&workers) {
        let client = |token: &str| {
            let sql = "SELECT sum(value) AS n FROM range(5)";
            let mut command = lanesql(["--format", "csv", "--workers", url, "-c", sql]);
            command.env("LANESQL_TOKEN", token);
            command
        };
        assert_eq!(output(&mut client("sesame"), 0).0, "n\n10\n");
        assert_eq!(output(client("other").args(["--token-file", &file]), 0).0, "n\n10\n");
        let wrong = "the token is wrong";
        for token in ["", "sesam", "Sesame"] {
            assert_eq!(output(&mut client(token), 1).1, format!("Error: worker {url}: {wrong}\n"));
        }
    }
}

#[test]
fn on_loopback_the_default_token_is_the_users_own() {
    let (_folder, path) = folder();
    let as_user = |mut command: Command, user: &str| {
        command.env_remove("LANESQL_TOKEN").env("XDG_CONFIG_HOME", format!("{path}/{user}"));
        command
    };
    let process = Process::start(as_user(worker([]), "ann"));
    let client = |user| {
        as_user(lanesql(["--workers", &process.url, "-c", "SELECT sum(value) FROM range(5)"]), user)
    };
    output(&mut client("ann"), 0);
    assert_contains(&output(&mut client("bo"), 1).1, "the token is wrong");

    let file = format!("{path}/ann/lanesql/worker-token");
    assert_eq!(std::fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    std::fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    assert_contains(&output(&mut client("ann"), 1).1, "it needs a token");
    assert_contains(&output(&mut as_user(worker([]), "ann"), 1).1, "other users may read it");
}

#[tokio::test]
async fn a_long_error_arrives_whole() {
    let workers = [Process::start(worker([]))];
    let sql = "SELECT max(CAST(repeat('x', 200000) || value || 'end' AS INT)) FROM range(1)";
    assert_fails(&session(&workers, Mode::Off), sql, &("x".repeat(200_000) + "0end")).await;
}

#[test]
fn a_worker_does_not_start_with_unsafe_or_bad_settings() {
    for (args, code, message) in [
        ("--listen 0.0.0.0:0", 1, "a token is needed to listen on 0.0.0.0:0"),
        ("--listen 127.0.0.1:0 --token-file /dev/null", 1, "a token is one word"),
        ("--listen 127.0.0.1:0 --token-file absent", 1, "cannot read absent"),
        ("--listen 127.0.0.1:0 --allow-dir absent", 1, "absent is no folder"),
        ("--listen 127.0.0.1:0 --device absent", 1, "absent"),
        ("--listen 127.0.0.1:0 --tls-cert /dev/null", 2, "--tls-key"),
        ("--listen 127.0.0.1:0 --tls-cert /dev/null --tls-key /dev/null", 1, "its key is bad"),
    ] {
        let mut command = lanesql(["worker"].into_iter().chain(args.split(' ')));
        assert_contains(&output(command.env("LANESQL_TOKEN", ""), code).1, message);
    }
    assert_contains(&output(&mut lanesql(["worker", "--help"]), 0).0, "[default: 127.0.0.1:7654]");
}

#[tokio::test]
async fn tls_is_between_all_and_checks_the_certificate() {
    let (_folder, path) = folder();
    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let (certificate, key) = (format!("{path}/cert.pem"), format!("{path}/key.pem"));
    std::fs::write(&certificate, own.cert.pem()).unwrap();
    std::fs::write(&key, own.signing_key.serialize_pem()).unwrap();
    let args = ["--tls-cert", &certificate, "--tls-key", &key, "--tls-ca", &certificate];
    let workers = [(); 2].map(|()| Process::start(worker(args)));
    assert!(workers[0].url.starts_with("https://"));

    let count = async |cluster| {
        let numbers = builder(cluster, Mode::Off).build().range(0..400_000_u32);
        numbers.map(|n| n % 7).distinct().count().await.map_err(|error| error.to_string())
    };
    let trusting = |pem| Cluster::new(urls(&workers)).unwrap().with_authority(pem);
    assert_eq!(count(trusting(own.cert.pem())).await, Ok(7));
    assert_contains(
        &count(trusting(other.cert.pem())).await.unwrap_err(),
        "invalid peer certificate",
    );
    let plain = workers[0].url.replace("https", "http");
    assert_contains(&count(Cluster::new([&plain]).unwrap()).await.unwrap_err(), &plain);

    let sql = "SELECT sum(value) AS n FROM range(5)";
    let args =
        ["--format", "csv", "--workers", &workers[0].url, "--tls-ca", &certificate, "-c", sql];
    assert_eq!(output(&mut lanesql(args), 0).0, "n\n10\n");
}

#[tokio::test]
async fn a_worker_reads_only_under_its_folders_wherever_links_lead() {
    let (_folder, path) = folder();
    for folder in ["open", "open-not"] {
        let rows = "SELECT value AS n FROM range(5)";
        write_parquet(&local(), rows, &format!("{path}/{folder}/t.parquet"), 5).await;
        run(&local(), &format!("COPY ({rows}) TO '{path}/{folder}/t.csv'")).await;
    }
    let link =
        |to: &str, name: &str| symlink(format!("{path}/{to}"), format!("{path}/{name}")).unwrap();
    link("open", "door");
    link("open-not", "open/out");
    for kind in ["parquet", "csv"] {
        link(&format!("open-not/t.{kind}"), &format!("open/leak.{kind}"));
        link(&format!("open/t.{kind}"), &format!("open/alias.{kind}"));
    }
    let workers = Process::reading::<1>(&format!("{path}/door"));
    let closed = [Process::start(worker([]))];
    let refusal = "is not a file in a folder that clients may read (--allow-dir)";
    let (session, closed) = (session(&workers, Mode::Force), session(&closed, Mode::Off));
    for kind in ["parquet", "csv"] {
        let sql = |name: &str| format!("SELECT sum(n) FROM '{path}/{name}.{kind}'");
        for name in ["open/t", "door/t", "open/alias"] {
            assert_eq!(run(&session, &sql(name)).await, ["10"]);
        }
        for name in ["open-not/t", "open/leak", "open/out/t", "open/../open-not/t"] {
            assert_fails(&session, &sql(name), refusal).await;
        }
        assert_fails(&closed, &sql("open/t"), refusal).await;
    }
    let lines =
        async |name: &str| session.read_lines(format!("{path}/{name}.csv")).await?.count().await;
    assert_eq!(lines("open/t").await.unwrap(), 6);
    let refused = lines("open/leak").await.unwrap_err().to_string();
    assert_contains(&refused, &format!("worker {}: ", workers[0].url));
    assert_contains(&refused, refusal);

    // What is in the cache is refused too, once its link leads elsewhere.
    std::fs::remove_file(format!("{path}/open/alias.parquet")).unwrap();
    std::fs::rename(format!("{path}/open/t.parquet"), format!("{path}/moved.parquet")).unwrap();
    link("moved.parquet", "open/alias.parquet");
    assert_fails(&session, &format!("SELECT sum(n) FROM '{path}/open/alias.parquet'"), refusal)
        .await;
}

#[tokio::test]
async fn opencl_c_needs_its_flag() {
    let twice =
        ClFunction::new("twice", "long twice(long x) { return 2 * x; }", |x: i64| 2 * x).unwrap();
    let workers = [worker(["--allow-opencl-c"]), worker([])].map(Process::start);
    let [open, closed] = [&workers[..1], &workers[1..]].map(|workers| session(workers, Mode::Auto));
    let sql = "SELECT sum(twice(value)) FROM range(5)";
    for session in [&open, &closed] {
        session.register_function(&twice).unwrap();
    }
    assert_eq!(run(&open, sql).await, ["20"]);
    assert_eq!(open.range(0..3_i64).map(|x| twice.call(x)).collect().await.unwrap(), [0, 2, 4]);

    let refusal = "it takes OpenCL C only if it is started with --allow-opencl-c";
    assert_fails(&closed, sql, refusal).await;
    let numbers = closed.range(0..3_i64);
    let in_reducer = numbers.reduce(|a, b| twice.call(a) + b).await.map(drop);
    let in_scan = numbers.scan(|a, b| twice.call(a) + b).collect().await.map(drop);
    for outcome in [in_reducer, in_scan] {
        assert_contains(&outcome.unwrap_err().to_string(), refusal);
    }
}
