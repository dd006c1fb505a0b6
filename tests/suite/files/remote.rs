//! S3 and HTTP, against a server on loopback.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;
use std::thread;

use tiny_http::{Header, Method, Request, Response};

use super::Desk;
use crate::http::respond;
use crate::program::{lanesql, output};
use crate::results::assert_contains;

type Objects = BTreeMap<String, Vec<u8>>;

/// Stores what is put, and lists it as S3 does. Under `/whole/` it does not send parts of files.
struct Server(Arc<tiny_http::Server>);

impl Server {
    fn start() -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        // A console makes such markers of folders.
        let markers =
            ["/public/d/", "/public/d/p=1/", "/public/d"].map(|key| (key.to_owned(), Vec::new()));
        let (listener, mut objects) = (server.clone(), Objects::from(markers));
        thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let response = answer(&mut request, &mut objects);
                let response = with(response, "Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT");
                respond(request, with(response, "ETag", "\"1\""));
            }
        });
        Self(server)
    }

    fn url(&self) -> String {
        format!("http://{}", self.0.server_addr())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.unblock();
    }
}

type Answer = Response<Cursor<Vec<u8>>>;

fn with(response: Answer, name: &str, value: &str) -> Answer {
    response.with_header(Header::from_bytes(name, value).unwrap())
}

fn answer(request: &mut Request, objects: &mut Objects) -> Answer {
    let url = request.url().replace("%2F", "/").replace("%3D", "=");
    let header = |name| {
        let found = request.headers().iter().find(|header| header.field.equiv(name));
        found.map(|header| header.value.to_string())
    };
    if url.starts_with("/private") && !header("Authorization").is_some_and(|it| it.contains("KEY"))
    {
        return Response::from_string("").with_status_code(403);
    }
    let range = header("Range").filter(|_| !url.starts_with("/whole/"));
    if *request.method() == Method::Put {
        request.as_reader().read_to_end(objects.entry(url).or_default()).unwrap();
        return Response::from_string("");
    }
    if let Some((bucket, "delete" | "delete=")) = url.split_once('?') {
        let body = std::io::read_to_string(request.as_reader()).unwrap();
        let keys = body.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0);
        let deleted = keys.map(|key| {
            objects.remove(&format!("{bucket}/{key}"));
            format!("<Deleted><Key>{key}</Key></Deleted>")
        });
        return Response::from_string(format!(
            "<DeleteResult>{}</DeleteResult>",
            String::from_iter(deleted)
        ));
    }
    if let Some((bucket, query)) = url.split_once('?') {
        let prefix = query.split('&').find_map(|pair| pair.strip_prefix("prefix=")).unwrap_or("");
        let entries = objects.iter().filter_map(|(path, bytes)| {
            let key = path
                .strip_prefix(bucket)?
                .strip_prefix('/')
                .filter(|key| key.starts_with(prefix))?;
            Some(format!(
                "<Contents><Key>{key}</Key><Size>{}</Size><ETag>1</ETag>\
                 <LastModified>2024-01-01T00:00:00Z</LastModified></Contents>",
                bytes.len()
            ))
        });
        return Response::from_string(format!(
            "<ListBucketResult>{}</ListBucketResult>",
            String::from_iter(entries)
        ));
    }
    let Some(bytes) = objects.get(&url) else {
        return Response::from_string("").with_status_code(404);
    };
    let Some(range) = range else { return Response::from_data(bytes.clone()) };
    let (first, last) = range.strip_prefix("bytes=").unwrap().split_once('-').unwrap();
    let [first, last] = [first, last].map(|offset| offset.parse::<usize>().unwrap());
    let part = Response::from_data(&bytes[first..=last]).with_status_code(206);
    with(part, "Content-Range", &format!("bytes {first}-{last}/{}", bytes.len()))
}

#[tokio::test]
async fn http() {
    let (desk, server) = (Desk::new(), Server::start());
    for path in ["a/t.parquet", "a/t%20x.csv.gz", "a/t.json", "whole/t.parquet", "whole/t.csv"] {
        let url = format!("{}/{path}", server.url());
        desk.fails(
            &format!("SELECT * FROM '{url}'"),
            &format!("there is no file to read at {url}"),
        )
        .await;
        desk.run(&format!("COPY (SELECT value AS n FROM range(30000)) TO '{url}'")).await;
        assert_eq!(desk.run(&format!("SELECT sum(n) FROM '{url}'")).await[1], "449985000");
    }
    let refused = format!("{}/private/t.csv", server.url());
    desk.fails(&format!("SELECT * FROM '{refused}'"), &format!("cannot read {refused}")).await;
}

/// Its settings are in the environment, so it takes a process of its own.
#[test]
fn s3() {
    let server = Server::start();
    let run = |key: Option<&str>, sql: &str, code| {
        let mut command = lanesql(["--format", "csv", "--mode", "off", "-c", sql]);
        command.env_clear().env("AWS_ENDPOINT", server.url());
        command.envs(
            key.iter().flat_map(|key| [("AWS_ACCESS_KEY_ID", key), ("AWS_SECRET_ACCESS_KEY", key)]),
        );
        output(&mut command, code)
    };
    let rows = "SELECT value AS n, value % 2 AS p FROM range(10)";
    for (key, bucket) in [(None, "s3://public"), (Some("KEY"), "s3://private")] {
        run(key, &format!("COPY ({rows}) TO '{bucket}/d' (FORMAT parquet, PARTITION_BY p)"), 0);
        run(key, &format!("COPY ({rows}) TO '{bucket}/t.csv'"), 0);
        for path in ["d", "d/**", "d/*/*.parquet", "t.csv"] {
            let sql = format!("SELECT sum(n) AS n FROM '{bucket}/{path}' WHERE p = 1");
            assert_eq!(run(key, &sql, 0).0, "n\n25\n");
        }
    }
    let again = |option| {
        format!(
            "COPY (SELECT 3 AS n, 5 AS p) TO 's3://public/d' (FORMAT parquet, PARTITION_BY p{option})"
        )
    };
    assert_contains(&run(None, &again(""), 1).1, "the folder is not empty");
    run(None, &again(", OVERWRITE"), 0);
    assert_eq!(run(None, "FROM 's3://public/d'", 0).0, "n,p\n3,5\n");
    assert_contains(&run(None, "FROM 's3://private/t.csv'", 1).1, "cannot read s3://private/t.csv");
}
